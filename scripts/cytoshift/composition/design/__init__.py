"""What is to be fitted: the study, its design matrix and its contrasts."""
