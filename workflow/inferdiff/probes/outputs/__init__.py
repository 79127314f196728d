"""What a version computes, and whether it runs at all."""
