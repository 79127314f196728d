"""A probe that counts the open files of a loaded model."""
