"""The connector for Apache Paimon tables."""
