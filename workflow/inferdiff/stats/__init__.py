"""Pure statistics: intervals, the stopping rule, growth, and differences between tensors."""
