"""The connector for Kafka clusters."""
