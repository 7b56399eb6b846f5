"""From the tests to what is reported."""
