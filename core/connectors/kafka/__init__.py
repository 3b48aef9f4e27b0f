"""Connects Dawnline to Kafka clusters."""
