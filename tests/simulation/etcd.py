"""etcd, as far as its gateway's messages go: revisions, transactions, leases and a watch."""

from itertools import count

import msgspec

from pycron_cli.cluster.errors import EtcdError
from pycron_cli.cluster.wire import Event, Pair, Watched, WatchLine


class Etcd:
    def __init__(self, clock):
        self.clock = clock
        self.revision = 1
        self.keys = {}  # key: (revision, value, lease)
        self.leases = {}  # id: (its length, when it ends)
        self.changes = []
        self._lease_ids = count(1)

    def backup(self):
        return self.revision, dict(self.keys), dict(self.leases)

    def restore(self, backup):
        self.revision, self.keys, self.changes = backup[0], dict(backup[1]), []
        self.leases = {id: (length, self.clock() + length) for id, (length, _) in backup[2].items()}

    def expire_leases(self):
        for lease in [id for id, (_, end) in self.leases.items() if end <= self.clock()]:
            del self.leases[lease]
            held = [key for key, (_, _, holder) in self.keys.items() if holder == lease]
            self._transact(
                {"compare": [], "success": [{"request_delete_range": {"key": k}} for k in held]}
            )

    def answer(self, path, request):
        self.expire_leases()
        match path:
            case "kv/txn":
                return self._transact(request)
            case "kv/range":
                start, end = request["key"], request.get("range_end", request["key"] + b"\0")
                found = sorted(item for item in self.keys.items() if start <= item[0] < end)
                return {
                    "kvs": [{"key": k, "mod_revision": r, "value": v} for k, (r, v, _) in found]
                }
            case "lease/grant":
                lease = next(self._lease_ids)
                self.leases[lease] = (request["TTL"], self.clock() + request["TTL"])
                return {"ID": lease, "TTL": request["TTL"]}
            case "lease/keepalive" if (lease := int(request["ID"])) in self.leases:
                length = self.leases[lease][0]
                self.leases[lease] = (length, self.clock() + length)
                return {"result": {"TTL": length}}
        return {"result": {}}  # a dead lease's keepalive is no error

    def _transact(self, request):
        before = len(self.changes)
        answer = self._apply(request)
        self.revision += len(self.changes) > before
        return answer | {"header": {"revision": self.revision}}

    def _apply(self, request):
        for test in request["compare"]:
            if self.keys.get(test["key"], (0,))[0] != int(test["mod_revision"]):
                return {}
        responses = []
        for operation in request["success"]:
            if nested := operation.get("request_txn"):
                responses.append({"response_txn": self._apply(nested)})
            elif put := operation.get("request_put"):
                self.keys[put["key"]] = (self.revision + 1, put["value"], int(put.get("lease", 0)))
                self.changes.append(Pair(put["key"], self.revision + 1, put["value"]))
            elif self.keys.pop(key := operation["request_delete_range"]["key"], None):
                self.changes.append(Pair(key, self.revision + 1))
        return {"succeeded": True, "responses": responses}


class Endpoint:
    """What a session calls. `loses_reply` says whether this answer is to go astray."""

    name, skew = "model", 0.0

    def __init__(self, etcd, loses_reply):
        self.etcd, self.loses_reply = etcd, loses_reply

    def call(self, path, request, answer, timeout=None):
        found = self.etcd.answer(path, request)
        if self.loses_reply():
            raise EtcdError("no answer")
        return msgspec.convert(found, answer)

    def stream(self, path, request, answer):
        """Gives whatever has changed since it was last asked."""
        start = int(request["create_request"]["start_revision"])
        changes = self.etcd.changes
        position = sum(pair.mod_revision < start for pair in changes)
        while True:
            news, position = changes[position:], len(changes)
            yield WatchLine(Watched(events=list(map(Event, news))))

    def log_in(self):
        pass

    def close(self):
        pass
