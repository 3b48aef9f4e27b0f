"""Connects to HiveServer2, and to the servers that speak its protocol: Spark and Kyuubi."""
