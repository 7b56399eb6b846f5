"""Which genes changed in a clone: negative-binomial effects, tested against matched random cells."""
