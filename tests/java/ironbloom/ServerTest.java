package ironbloom;

import static ironbloom.RedisFilterTest.assertRefused;
import static ironbloom.harness.Programs.HOST;
import static ironbloom.harness.Programs.waitUntil;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertThrowsExactly;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.lettuce.core.ReadFrom;
import io.lettuce.core.RedisClient;
import ironbloom.harness.Client;
import ironbloom.harness.Client.Topology;
import ironbloom.harness.Cluster;
import ironbloom.harness.Redis;
import ironbloom.harness.Watched;
import java.io.IOException;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import org.springframework.data.redis.connection.RedisClusterConfiguration;
import org.springframework.data.redis.connection.lettuce.LettuceClientConfiguration;
import org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory;
import redis.clients.jedis.Jedis;
import redis.clients.jedis.JedisPool;

/** Each client finds the primary, and runs a write at most once. */
class ServerTest {
    static final String CLIENTS = "ironbloom.harness.Client#oneOfEach";

    static Cluster cluster;

    @BeforeAll
    static void start() throws IOException {
        cluster = new Cluster();
    }

    @AfterAll
    static void stop() throws IOException {
        cluster.close();
    }

    /** Shows that the relay causes the fault which the other tests rule out. */
    @Test
    void aBareClientCallsANewItemOldAfterALostReply() throws IOException {
        try (var redis = Redis.start();
                var lettuce = RedisClient.create(redis.url())) {
            redis.relay.loseReplyTo("apple", () -> {});
            assertFalse(lettuce.connect().sync().bfAdd("seen", "apple"));
        }
    }

    @ParameterizedTest
    @MethodSource(CLIENTS)
    void aWriteWhoseReplyIsLostRunsOnce(Client client) throws IOException {
        try (var redis = Redis.start();
                var connected = client.connect(redis)) {
            RedisFilter<String> filter = RedisFilter.cuckoo(connected.server(), "f", 1000, 1e-6);
            assertInDoubt(redis, () -> {}, () -> filter.put("apple"));
            assertEquals(1, filter.count("apple"));
            filter.put("apple");
            assertInDoubt(redis, () -> {}, () -> filter.remove("apple"));
            assertEquals(1, filter.count("apple"));
        }
    }

    @ParameterizedTest
    @MethodSource(CLIENTS)
    void aWriteRunsOnceThroughASentinelFailover(Client client) throws IOException {
        try (var watched = new Watched();
                var connected = client.connect(Topology.SENTINEL, watched.sentinel.port)) {
            assertOnceThrough(watched.primary, watched::failOver, connected.server(), "f");
        }
    }

    @ParameterizedTest
    @MethodSource(CLIENTS)
    void aWriteRunsOnceThroughAClusterFailover(Client client) {
        try (var connected = client.connect(Topology.CLUSTER, cluster.second.port)) {
            assertOnceThrough(cluster.first, cluster::failOver, connected.server(), nameOnFirst("failover-" + client));
        }
    }

    @ParameterizedTest
    @MethodSource(CLIENTS)
    void writesFollowAKeyThatMoves(Client client) {
        try (var connected = client.connect(Topology.CLUSTER, cluster.second.port)) {
            String name = nameOnFirst("moving-" + client);
            RedisFilter<String> filter = RedisFilter.cuckoo(connected.server(), name, 1000, 1e-6);
            assertTrue(filter.put("before"));
            cluster.startMoving(name);
            assertEquals(List.of(false, true), filter.putEach(List.of("before", "during")));
            assertTrue(filter.mightContain("during"));
            cluster.finishMoving(name);
            assertTrue(filter.remove("during"));
            assertTrue(filter.put("after"));
            assertEquals(List.of(true, false, true), filter.mightContainEach(List.of("before", "during", "after")));
        }
    }

    /** Redisson reads from replicas by default, and Lettuce when it is told to. A replica may lack the latest items. */
    @Test
    void lookupsGoToThePrimaryWhenTheClientPrefersAReplica() {
        var settings = LettuceClientConfiguration.builder().readFrom(ReadFrom.REPLICA_PREFERRED);
        var nodes = new RedisClusterConfiguration(List.of(HOST + ":" + cluster.second.port));
        var spring = new LettuceConnectionFactory(nodes, settings.build());
        spring.start();
        try (var lettuce = new Client.Connected(spring, spring::destroy);
                var redisson = Client.REDISSON_RESP2.connect(Topology.CLUSTER, cluster.second.port)) {
            for (var connected : List.of(lettuce, redisson)) {
                RedisFilter<String> filter = RedisFilter.bloom(connected.server(), nameOnFirst("read"), 1000, 0.01);
                long before = Long.parseLong(cluster.first.info("bf_lookups"));
                IntStream.range(0, 10).forEach(n -> filter.mightContain("apple"));
                assertEquals(before + 10, Long.parseLong(cluster.first.info("bf_lookups")));
            }
        }
    }

    @Test
    @SuppressWarnings("deprecation")
    void aJedisPoolWorksAndASingleConnectionIsRefused() throws IOException {
        try (var redis = Redis.start();
                var pool = new JedisPool(HOST, redis.port);
                Jedis single = new Jedis(HOST, redis.port)) {
            assertThrows(IllegalArgumentException.class, () -> Server.of(single));
            RedisFilter<String> filter = RedisFilter.bloom(Server.of(pool), "f", 1000, 1e-6);
            assertInDoubt(redis, () -> {}, () -> filter.put("apple"));
            assertTrue(filter.mightContain("apple"));
        }
    }

    @ParameterizedTest
    @MethodSource(CLIENTS)
    void aServerWithoutTheModuleIsNamedAsTheCause(Client client) throws IOException {
        try (var redis = Redis.withoutModule();
                var connected = client.connect(redis)) {
            assertRefused("ironbloom module", () -> RedisFilter.bloom(connected.server(), "f", 1000, 0.01));
        }
    }

    @Test
    void aWriteThatWasNeverSentIsNotInDoubt() throws IOException {
        Redis redis = Redis.start();
        try (var connected = Client.JEDIS_RESP3.connect(redis)) {
            RedisFilter<String> filter = RedisFilter.bloom(connected.server(), "f", 1000, 0.01);
            redis.close();
            assertThrowsExactly(UnreachableException.class, () -> filter.mightContain("a"));
            assertThrowsExactly(UnreachableException.class, () -> filter.put("a"));
        }
    }

    private static void assertOnceThrough(Redis primary, Runnable failover, Server server, String name) {
        RedisFilter<String> filter = RedisFilter.cuckoo(server, name, 1000, 1e-6);
        filter.putEach(List.of("apple", "apple"));
        assertInDoubt(primary, failover, () -> filter.remove("apple"));
        waitUntil(
                "the client finds the new primary",
                () -> filter.putEach(List.of("pear")).size() == 1);
        assertEquals(1, filter.count("apple"));
    }

    private static void assertInDoubt(Redis redis, Runnable meanwhile, Executable write) {
        var done = new CompletableFuture<Void>();
        redis.relay.loseReplyTo(
                "apple",
                () -> done.completeAsync(
                        () -> {
                            meanwhile.run();
                            return null;
                        },
                        Runnable::run));
        assertThrows(InDoubtException.class, write);
        done.join();
    }

    private static String nameOnFirst(String start) {
        return IntStream.iterate(0, n -> n + 1)
                .mapToObj(n -> start + n)
                .filter(name -> (Long) cluster.first.run("CLUSTER", "KEYSLOT", name) < 8192)
                .findFirst()
                .orElseThrow();
    }
}
