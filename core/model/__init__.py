"""Defines the things that Dawnline works with: nodes, instances, states, requests and ids."""
