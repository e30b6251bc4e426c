"""Each module here is one part of the benchmark, which `--only` calls by the module's name.

A part has `run(options)`, which prints its table. If it has sizes, `add_options(parser)` declares
them, and `check_options(parser, options)` may refuse them. Adding the module is all that
it takes.
"""
