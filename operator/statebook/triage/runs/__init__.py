"""Reads, follows, asks for and cancels an object's runs, with no more than its owner's rights."""
