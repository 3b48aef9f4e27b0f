"""Connects Dawnline to MaxCompute projects."""
