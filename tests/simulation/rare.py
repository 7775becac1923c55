"""Clusters that go straight to a mishap which `three_nodes` meets once in hundreds of seeds."""

from tests.simulation.three_nodes import World


class LateClaims(World):
    """Claims linger in the network, and reach etcd after their nodes have given them up."""

    def live(self):
        self.may_restore = False
        for node in self.nodes:
            node.deaf_until = 40
        return super().live(faults=0)


class ErasedClaim(World):
    """A node dies with a claim under way, and etcd is restored before the node is back."""

    def live(self):
        self.may_restore = True
        return super().live(faults=0)

    def outgrow_backup(self):
        super().outgrow_backup()
        while not (senders := [node for node in self.nodes if node.is_sending]):
            self.run_for(0.001)
        for node in senders[:2]:
            node.die(down_for=3)
        self.run_for(2)
