"""Which clones or guides favour or avoid a cell type?"""
