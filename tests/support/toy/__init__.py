"""A toy framework: the whole of the folder that adding one takes."""
