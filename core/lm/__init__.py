"""The causal language model: loading, text layout, precision and the decode state."""
