package ironbloom.harness;

import static ironbloom.harness.Programs.HOST;
import static ironbloom.harness.Programs.waitUntil;

import java.io.IOException;
import java.util.List;

/** Two primaries, with half of the slots each. The first has a replica. */
public final class Cluster implements AutoCloseable {
    private static final String CONFIG = "cluster-enabled yes\ncluster-allow-replica-migration no";

    public Redis first = Redis.start(CONFIG);
    public final Redis second = Redis.start(CONFIG);
    private Redis replica = Redis.start(CONFIG);
    private final List<Redis> nodes = List.of(first, second, replica);

    public Cluster() throws IOException {
        first.run("CLUSTER", "ADDSLOTSRANGE", 0, 8191);
        second.run("CLUSTER", "ADDSLOTSRANGE", 8192, 16383);
        nodes.forEach(node -> nodes.forEach(other -> node.run("CLUSTER", "MEET", HOST, other.port, other.busPort)));
        waitUntil("the replica knows its primary", () -> "OK".equals(replica.run("CLUSTER", "REPLICATE", id(first))));
        waitUntilSettled();
    }

    /** Makes the first primary and its replica change places, once the replica has all the writes. */
    public void failOver() {
        replica.waitUntilInSyncWith(first);
        promoteReplica();
        waitUntilSettled();
    }

    public void promoteReplica() {
        Redis old = first;
        replica.run("CLUSTER", "FAILOVER", "TAKEOVER");
        first = replica;
        replica = old;
    }

    /** Moves the key from the first primary to the second, which leaves its slot half moved. */
    public void startMoving(String key) {
        Object slot = first.run("CLUSTER", "KEYSLOT", key);
        second.run("CLUSTER", "SETSLOT", slot, "IMPORTING", id(first));
        first.run("CLUSTER", "SETSLOT", slot, "MIGRATING", id(second));
        first.run("MIGRATE", HOST, second.ownPort, key, 0, 60_000);
    }

    public void finishMoving(String key) {
        Object slot = first.run("CLUSTER", "KEYSLOT", key);
        List.of(second, first).forEach(node -> node.run("CLUSTER", "SETSLOT", slot, "NODE", id(second)));
    }

    private void waitUntilSettled() {
        for (Redis node : nodes) {
            waitUntil(
                    "the nodes agree",
                    () -> node.run("CLUSTER", "INFO").toString().contains("cluster_state:ok")
                            && node.run("CLUSTER", "REPLICAS", id(first))
                                    .toString()
                                    .contains(id(replica)));
        }
        replica.waitUntilInSyncWith(first);
    }

    private static String id(Redis node) {
        return node.run("CLUSTER", "MYID").toString();
    }

    @Override
    public void close() throws IOException {
        for (Redis node : nodes) {
            node.close();
        }
    }
}
