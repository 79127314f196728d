"""What is run, and on what: a model's files, its inputs and its samples."""
