"""What can go wrong between a node and etcd."""


class EtcdError(Exception):
    """etcd cannot be used. `key` is the `[cluster]` key at fault, if waiting will not help."""

    def __init__(self, message: str, key: str | None = None) -> None:
        super().__init__(message)
        self.key = key


class DuplicateNodeError(EtcdError):
    """Another live node has this node's name."""
