package ironbloom;

import static ironbloom.Guard.Verdict.ABSENT;
import static ironbloom.Guard.Verdict.MAYBE;
import static ironbloom.Guard.Verdict.UNGUARDED;
import static ironbloom.harness.Programs.HOST;
import static ironbloom.harness.Programs.waitUntil;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import ironbloom.harness.Client;
import ironbloom.harness.Client.Topology;
import ironbloom.harness.Cluster;
import ironbloom.harness.Redis;
import ironbloom.harness.Watched;
import java.io.IOException;
import java.math.BigDecimal;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import redis.clients.jedis.HostAndPort;
import redis.clients.jedis.RedisClusterClient;

/** What is particular to Java. The scenarios on real databases are shared with Python, through {@link GuardWorker}. */
class GuardTest {
    @AutoClose
    final Redis redis = Redis.coexisting();

    @AutoClose
    final Client.Connected jedis = Client.JEDIS_RESP2.connect(redis);

    final List<Object> rows = new CopyOnWriteArrayList<>(List.of("José"));

    GuardTest() throws IOException {}

    Guard.Builder builder(Client.Connected connected) {
        return Guard.builder(connected.server(), "users")
                .keys(rows::stream)
                .capacity(10_000)
                .error(1e-6)
                .grace(Duration.ZERO)
                .checks(0);
    }

    static Guard filled(Guard.Builder builder) {
        Guard guard = builder.build();
        waitUntilGuarded(guard);
        return guard;
    }

    static void waitUntilGuarded(Guard guard) {
        waitUntil("the guard is filled", () -> guard.ask("nobody") == ABSENT);
    }

    /** On a busy machine, a lookup may time out and be unguarded for a moment. */
    static void assertVerdict(Guard.Verdict expected, Guard guard, Object key) {
        Guard.Verdict[] verdict = new Guard.Verdict[1];
        waitUntil("the guard answers", () -> (verdict[0] = guard.ask(key)) != UNGUARDED);
        assertEquals(expected, verdict[0], String.valueOf(key));
    }

    @ParameterizedTest
    @MethodSource(ServerTest.CLIENTS)
    void itOutlivesAFrozenServerAndACrash(Client client) throws Exception {
        try (var connected = client.connect(redis);
                Guard guard = filled(builder(connected))) {
            redis.freeze();
            // The clients would wait 12 seconds or more for each.
            long start = System.nanoTime();
            IntStream.range(0, 100).forEach(n -> assertEquals(UNGUARDED, guard.ask("nobody")));
            assertTrue(Duration.ofNanos(System.nanoTime() - start).toSeconds() < 10);
            var isCommitted = new AtomicBoolean();
            assertThrows(UnreachableException.class, () -> guard.adding("ann", () -> isCommitted.set(true)));
            assertFalse(isCommitted.get());
            redis.thaw();
            waitUntilGuarded(guard);

            guard.adding("bob", () -> {
                redis.crash();
                rows.add("bob");
            });
            redis.restart();
            waitUntilGuarded(guard);
            assertVerdict(MAYBE, guard, "bob");
            assertVerdict(MAYBE, guard, "JOSE ");
        }
    }

    /** Jedis looks for a new primary only after two timeouts, which is longer than the guard waits for anything. */
    @Test
    void itFindsTheSuccessorOfAFrozenClusterNode() throws Exception {
        try (var cluster = new Cluster();
                var client = RedisClusterClient.create(new HostAndPort(HOST, cluster.second.port));
                Guard guard = filled(Guard.builder(Server.of(client), "b")
                        .keys(rows::stream)
                        .capacity(100)
                        .grace(Duration.ZERO))) {
            assertEquals(1L, cluster.first.run("DBSIZE"));
            cluster.first.freeze();
            cluster.promoteReplica();
            assertEquals(UNGUARDED, guard.ask("nobody"));
            waitUntilGuarded(guard);
        }
    }

    /** Lettuce stays with the old primary until Sentinel demotes it, while other clients add to the new one. */
    @Test
    void noReaderBelievesAPrimaryThatSentinelHasReplaced() throws Exception {
        try (var watched = new Watched();
                var spring = Client.SPRING_RESP3.connect(Topology.SENTINEL, watched.sentinel.port);
                Guard guard = filled(builder(spring))) {
            watched.promoteReplica();
            watched.replica.run("IBF.ADD", "{users}:filter", "bob");
            assertEquals("master", watched.primary.info("role"));
            assertNotEquals(ABSENT, guard.ask("bob"));
        }
    }

    @Test
    void withoutSentinelAReplicaMayLeave() throws Exception {
        try (Guard guard = filled(builder(jedis))) {
            try (var replica = Redis.start("replicaof " + HOST + " " + redis.port)) {
                replica.waitUntilInSyncWith(redis);
            }
            waitUntil(
                    "the replica has left", () -> redis.info("connected_slaves").equals("0"));
            assertEquals(Arrays.asList("absent", null), redis.run("IBF.GUARD", "{users}:filter", "nobody"));
            assertVerdict(ABSENT, guard, "nobody");
        }
    }

    @Test
    void keysAreWhatADriverReturns() {
        var id = UUID.randomUUID();
        rows.addAll(Arrays.asList(null, id, 7L, new BigDecimal("8.00"), new byte[] {-1, 0, 1}));
        try (Guard guard = filled(builder(jedis))) {
            Stream.of(id.toString().replace("-", ""), 7, "007", 8, new byte[] {-1, 0, 1})
                    .forEach(key -> assertVerdict(MAYBE, guard, key));
            Stream.of(null, "\ud83d", 1.5)
                    .forEach(key -> assertEquals(Optional.of(1), guard.get(key, any -> Optional.of(1))));
            guard.add("ann", null, 9);
            assertVerdict(MAYBE, guard, 9);
            assertThrows(IllegalArgumentException.class, () -> guard.add(1.5));
        }
    }

    @Test
    void aScanThatFailsMidwayIsClosedAndEarnsNoTrust() {
        var isClosed = new AtomicBoolean();
        var builder = builder(jedis)
                .keys(() -> IntStream.range(-5000, 1).mapToObj(n -> 1000 / n).onClose(() -> isClosed.set(true)));
        try (Guard guard = builder.build()) {
            waitUntil("the stream is closed", isClosed::get);
            assertEquals(UNGUARDED, guard.ask("nobody"));
        }
    }

    @Test
    void aParallelStreamLosesNoKey() {
        List<Integer> ids = IntStream.range(0, 20_000).boxed().toList();
        filled(builder(jedis).keys(ids::parallelStream)).close();
        assertFalse(RedisFilter.open(jedis.server(), "{users}:filter")
                .mightContainEach(ids)
                .contains(false));
    }

    @Test
    void aFilterInAnotherFormIsAddedToButNeverBelieved() {
        redis.run("IBF.RESERVE", "{users}:filter", 1e-6, 10_000);
        redis.run("IBF.TRUST", "{users}:filter", "YES");
        try (Guard guard = builder(jedis).build()) {
            guard.add("Ann");
            assertEquals(UNGUARDED, guard.ask("ann"));
            assertEquals(1L, redis.run("IBF.EXISTS", "{users}:filter", "Ann"));
        }
    }

    @Test
    void anInterruptedWriterStillMakesTheSecondAdd() {
        try (Guard guard = filled(builder(jedis).keys(Stream::empty))) {
            guard.adding("ann", () -> {
                redis.run("IBF.CLEAR", "{users}:filter");
                Thread.currentThread().interrupt();
            });
            assertTrue(Thread.interrupted());
            waitUntil(
                    "the key is added",
                    () -> redis.run("IBF.EXISTS", "{users}:filter", "ann").equals(1L));
        }
    }

    @Test
    void closingEndsAScan() {
        var scanned = new AtomicInteger();
        var isClosed = new AtomicBoolean();
        Guard guard = builder(jedis)
                .keys(() -> Stream.generate(scanned::incrementAndGet).onClose(() -> isClosed.set(true)))
                .build();
        waitUntil("the scan begins", () -> scanned.get() > 0);
        guard.close();
        waitUntil("the scan ends", isClosed::get);
        assertEquals(UNGUARDED, guard.ask("nobody"));
    }

    /** A driver may end its stream without an error when the application shuts down. */
    @Test
    void aScanThatEndsAfterTheCloseEarnsNoTrust() throws Exception {
        var scanner = new CompletableFuture<Thread>();
        var mayEnd = new CompletableFuture<Void>();
        Guard guard = builder(jedis)
                .keys(() -> {
                    scanner.complete(Thread.currentThread());
                    mayEnd.join();
                    Thread.interrupted();
                    return Stream.empty();
                })
                .build();
        scanner.join();
        guard.close();
        mayEnd.complete(null);
        scanner.get().join();
        assertEquals(Arrays.asList("unguarded", null), redis.run("IBF.GUARD", "{users}:filter", "José"));
    }

    @Test
    void aFilterThatIsReplacedByOneInAnotherFormIsFoundOut() {
        try (Guard guard = filled(builder(jedis))) {
            String replace = """
                    redis.call('DEL', KEYS[1])
                    redis.call('IBF.RESERVE', KEYS[1], '0.01', 100)
                    redis.call('IBF.TRUST', KEYS[1], 'YES')""";
            redis.run("EVAL", replace, 1, "{users}:filter");
            waitUntil(
                    "no lookup believes it",
                    () -> IntStream.range(0, 200).allMatch(n -> guard.ask("José") == UNGUARDED));
        }
    }

    @Test
    void aGuardOfAnotherFormSendsAUuidToTheDatabase() {
        try (Guard guard = filled(builder(jedis).form("lines"))) {
            assertEquals(UNGUARDED, guard.ask(UUID.randomUUID()));
            assertThrows(IllegalArgumentException.class, () -> guard.add(UUID.randomUUID()));
        }
    }

    @Test
    void aCheckThatRacesWithAWriterIsNoMiss() {
        try (Guard guard = filled(builder(jedis).checks(1e9))) {
            assertEquals(Optional.of("row"), guard.get("ann", key -> {
                guard.add(key);
                return Optional.of("row");
            }));
            assertTrue(redis.info("cmdstat_ibf.trust").startsWith("calls=1,"), "only the scan has set the trust");
        }
    }

    @Test
    void badSettingsAreRefusedAtOnce() {
        Stream.of(
                        Guard.builder(jedis.server(), "a}b").keys(rows::stream).capacity(1),
                        builder(jedis).keys(null),
                        builder(jedis).capacity(0),
                        builder(jedis).error(1),
                        builder(jedis).form("nouns"),
                        builder(jedis).checks(Double.NaN),
                        builder(jedis).every(Duration.ZERO),
                        builder(jedis).grace(Duration.ofSeconds(-1)))
                .forEach(builder -> assertThrows(IllegalArgumentException.class, builder::build));
    }
}
