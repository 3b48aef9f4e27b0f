"""Accepts triggers over HTTP. Only `serve --listen` imports this."""
