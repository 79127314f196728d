"""From a program that regressed to the models that it loads."""
