"""Agrees: the etcd client and the claim protocol."""
