"""The paper's discriminator, its reader and its trainer."""
