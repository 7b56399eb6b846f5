"""Which cell types changed in abundance: Bayesian multinomial regression with no reference type."""
