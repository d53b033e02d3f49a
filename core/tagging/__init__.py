"""The sentence tagger over a frozen backbone. Discriminators and judges share this code, and no weights."""
