"""Loading language models, and running them on whole or partial inputs."""

import os

# On Linux, torch then asks for huge pages, which makes passes on a CPU faster. It reads this at its first allocation.
os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
# oneDNN keeps over a megabyte for each shape of product that it has seen, by default for 1,024 of them.
os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "192")
os.environ.setdefault("LRU_CACHE_CAPACITY", "32")  # the same for torch's own layer around it
os.environ["USE_HUB_KERNELS"] = "NO"  # transformers would fetch code from the hub, even in the middle of a pass
