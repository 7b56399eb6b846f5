"""Which clones grew or shrank between conditions?"""
