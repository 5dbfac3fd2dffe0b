"""Skills: their format, loading, validation, inputs and arguments."""
