"""Version to environment file to lock to installed prefix."""
