"""Makes a new project's files, from templates or from a bundled operator."""
