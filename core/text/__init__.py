"""English text: where sentences end, and what is not a sentence."""
