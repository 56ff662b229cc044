package ironbloom.harness;

import static ironbloom.harness.Programs.HOST;
import static ironbloom.harness.Programs.waitUntil;

import java.io.IOException;

/** A primary and its replica, and their Sentinel. */
public final class Watched implements AutoCloseable {
    static final String NAME = "main";

    public final Redis primary = Redis.start();
    public final Redis replica = Redis.start("replicaof " + HOST + " " + primary.port);
    public final Redis sentinel;

    public Watched() throws IOException {
        replica.waitUntilInSyncWith(primary);
        sentinel = Redis.sentinel("sentinel monitor %s %s %d 1".formatted(NAME, HOST, primary.port));
        waitUntil(
                "Sentinel knows the replica",
                () -> sentinel.run("SENTINEL", "REPLICAS", NAME).toString().contains("master-link-status, ok"));
    }

    public void failOver() {
        promoteReplica();
        primary.crash();
    }

    /** Waits until the replica has all the writes. The old primary does not learn of it for some seconds. */
    public void promoteReplica() {
        replica.waitUntilInSyncWith(primary);
        sentinel.run("SENTINEL", "FAILOVER", NAME);
        waitUntil(
                "the replica is promoted",
                () -> sentinel.run("SENTINEL", "GET-MASTER-ADDR-BY-NAME", NAME)
                        .toString()
                        .contains(String.valueOf(replica.port)));
    }

    @Override
    public void close() throws IOException {
        sentinel.close();
        replica.close();
        primary.close();
    }
}
