"""Connects Dawnline to Apache Paimon tables."""
