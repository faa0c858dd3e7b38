"""The partial pass: stock blocks, run on the nodes of a prefix tree."""
