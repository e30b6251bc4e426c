---
namespace: statebook
name: core
version: 0.2.0
readme: README.md
description: The modules behind Statebook's bundled operators
authors:
  - The Statebook authors
license:
  - Apache-2.0
tags:
  - database
  - infrastructure
