"""Whether memory keeps growing over many inferences and loads."""
