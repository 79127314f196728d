"""From a git repository to the two sides of a pull request."""
