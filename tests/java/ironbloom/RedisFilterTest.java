package ironbloom;

import static ironbloom.harness.Programs.waitUntil;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import ironbloom.harness.Client;
import ironbloom.harness.Programs;
import ironbloom.harness.Redis;
import java.io.IOException;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Date;
import java.time.Duration;
import java.time.LocalDate;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;
import org.junit.jupiter.params.AfterParameterizedClassInvocation;
import org.junit.jupiter.params.BeforeParameterizedClassInvocation;
import org.junit.jupiter.params.Parameter;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.EnumSource;

/** Every client gives the same answers, on a server where {@code BF.*} is not ours. */
@ParameterizedClass
@EnumSource
class RedisFilterTest {
    static final Duration HOUR = Duration.ofHours(1);

    static Redis redis;
    static Client.Connected connected;
    static Server server;

    @Parameter
    Client client;

    @BeforeAll
    static void start() throws IOException {
        redis = Redis.coexisting();
    }

    @BeforeParameterizedClassInvocation
    static void connect(Client client) {
        connected = client.connect(redis);
        server = connected.server();
    }

    @BeforeEach
    void empty() {
        redis.run("FLUSHALL");
    }

    @AfterParameterizedClassInvocation
    static void disconnect() {
        connected.close();
    }

    @AfterAll
    static void stop() throws IOException {
        redis.close();
    }

    static List<RedisFilter<Object>> everyKind(Option... options) {
        return List.of(
                RedisFilter.bloom(server, "bloom", 1000, 1e-6, options),
                RedisFilter.window(server, "window", 1000, 1e-6, HOUR, options),
                RedisFilter.counting(server, "counting", 1000, 1e-6, options),
                RedisFilter.cuckoo(server, "cuckoo", 1000, 1e-6, options));
    }

    static void assertRefused(String cause, Executable call) {
        String message = assertThrows(RefusedException.class, call).getMessage();
        assertTrue(message.contains(cause), message);
    }

    @Test
    void everyKindSaysWhatIsNewAndWhatIsPresent() {
        for (RedisFilter<Object> filter : everyKind()) {
            assertTrue(filter.put("apple"));
            assertFalse(filter.put("apple"));
            assertEquals(List.of(true, false, false), filter.putEach(List.of("pear", "apple", "pear")));
            assertTrue(filter.mightContain("apple"));
            assertFalse(filter.mightContain("grape"));
            assertEquals(List.of(false, true), filter.mightContainEach(List.of("grape", "pear")));
            assertEquals(List.of(), filter.putEach(List.of()));

            Stats stats = filter.stats();
            assertEquals(stats.items(), RedisFilter.open(server, stats.kind()).approximateElementCount());
            assertTrue(stats.items() >= 2 && stats.bytes() > 0 && filter.expectedFpp() <= 1e-6);
            assertEquals(1e-6, stats.targetError());
        }
    }

    @Test
    void aLongBatchKeepsItsOrderAndTheErrorRate() {
        RedisFilter<Long> filter = RedisFilter.bloom(server, "ids", 100, 0.01);
        filter.putEach(LongStream.range(0, 4001).map(n -> 2 * n).boxed().toList());
        List<Boolean> answers =
                filter.mightContainEach(LongStream.range(0, 8001).boxed().toList());
        assertTrue(IntStream.rangeClosed(0, 4000).allMatch(n -> answers.get(2 * n)));
        assertTrue(Collections.frequency(answers, true) <= 4001 + 60);
    }

    @Test
    void onlyCountingAndCuckooFiltersRemove() {
        List<RedisFilter<Object>> filters = everyKind();
        for (RedisFilter<Object> filter : filters.subList(2, 4)) {
            filter.putEach(List.of("a", "a"));
            assertEquals(2, filter.count("a"));
            assertTrue(filter.remove("a") && filter.mightContain("a"));
            assertTrue(filter.remove("a"));
            assertFalse(filter.mightContain("a") || filter.remove("a"));
        }
        assertRefused("keeps no counts", () -> filters.get(0).remove("a"));
    }

    @Test
    void itemsAreWhatOtherClientsSend() {
        RedisFilter<Object> filter = RedisFilter.bloom(server, "é", 1000, 1e-6);
        byte[] binary = {0, '\r', '\n', -1};
        filter.putEach(List.of("\0é😀", "", "ITEMS", -7L, 8, BigInteger.TEN.pow(20), binary));
        for (Object sent : List.of("\0é😀", "", "ITEMS", "-7", "8", "1" + "0".repeat(20), binary)) {
            assertEquals(1L, redis.run("IBF.EXISTS", "é", sent), sent.toString());
        }
    }

    /** In another form, a list of upper-case UUIDs or of prices such as 1.50 would call them absent. */
    @Test
    void asInPythonOnlyTheFormKeysTakesUuidsDecimalsAndDates() {
        Map<Object, String> spellings = Map.of(
                UUID.fromString("00112233-4455-6677-8899-aabbccddeeff"),
                "00112233445566778899AABBCCDDEEFF",
                new BigDecimal("1.0000E+3"),
                "1000",
                new BigDecimal("1.5"),
                "1.50",
                LocalDate.of(2026, 1, 2),
                "2026-01-02",
                Date.valueOf("2026-03-04"),
                "2026-03-04");
        RedisFilter<Object> keys = RedisFilter.bloom(server, "keys", 1000, 1e-6, Option.form("KEYS"));
        RedisFilter<Object> lines = RedisFilter.bloom(server, "lines", 1000, 1e-6);
        spellings.forEach((value, text) -> {
            assertTrue(keys.put(text) && keys.mightContain(value), text);
            assertTrue(RedisFilter.open(server, "keys").mightContain(value), text);
            assertThrows(IllegalArgumentException.class, () -> lines.put(value));
            assertThrows(
                    IllegalArgumentException.class,
                    () -> RedisFilter.open(server, "lines").mightContain(value));
        });
    }

    @Test
    void aBadItemChangesNothing() {
        RedisFilter<Object> filter = RedisFilter.bloom(server, "f", 1000, 1e-6, Option.form("keys"));
        for (Object bad : Arrays.asList(
                null,
                1.5,
                new BigDecimal("1E+999999999"),
                true,
                new Object(),
                "a\ud83d",
                "\ude00a",
                "\ud83d\ud83d\ude00")) {
            assertThrows(IllegalArgumentException.class, () -> filter.putEach(Arrays.asList("good", bad)));
            assertThrows(IllegalArgumentException.class, () -> filter.mightContain(bad));
        }
        assertEquals(0, filter.approximateElementCount());
    }

    @Test
    void aMissingFilterIsAnException() {
        assertThrows(MissingFilterException.class, () -> RedisFilter.open(server, "typo"));
        List<RedisFilter<Object>> filters = everyKind();
        redis.run("FLUSHALL");
        for (RedisFilter<Object> filter : filters) {
            assertThrows(MissingFilterException.class, () -> filter.mightContain("a"));
            assertThrows(MissingFilterException.class, () -> filter.mightContainEach(List.of("a")));
            assertThrows(MissingFilterException.class, () -> filter.put("a"));
            assertThrows(MissingFilterException.class, () -> filter.remove("a"));
            assertThrows(MissingFilterException.class, filter::approximateElementCount);
        }
        assertEquals(0L, redis.run("DBSIZE"));
    }

    @Test
    void aFilterWithATtlHasNoKeyUntilAPut() {
        List<RedisFilter<Object>> filters = everyKind(Option.ttl(HOUR), Option.form("domains"), Option.seed("secret"));
        for (RedisFilter<Object> filter : filters) {
            assertEquals(List.of(false, false), filter.mightContainEach(List.of("a.example", "b.example")));
            assertEquals(0, filter.approximateElementCount());
        }
        assertEquals(0L, redis.run("DBSIZE"));
        for (RedisFilter<Object> filter : filters) {
            assertTrue(filter.put("A.example") && filter.mightContain("a.example"));
            String key = filter.stats().kind();
            redis.run("EXPIRE", key, 100);
            assertFalse(filter.put("a.example"));
            assertTrue((Long) redis.run("TTL", key) > 3000);
        }
        assertEquals(4L, redis.run("DBSIZE"));
    }

    @Test
    void aWindowFilterForgets() {
        RedisFilter<String> filter =
                RedisFilter.window(server, "w", 100, 0.01, Duration.ofSeconds(1), Option.refresh());
        assertTrue(filter.put("a"));
        assertTrue(redis.run("IBF.STATS", "w").toString().contains("refresh, 1"));
        if (client == Client.JEDIS_RESP2) {
            waitUntil("it forgets", () -> !filter.mightContain("a"));
        }
    }

    @Test
    void otherParametersAreRefusedButAnotherCapacityIsNot() {
        everyKind().get(0).put("a");
        assertTrue(RedisFilter.bloom(server, "bloom", 5000, 1e-6).mightContain("a"));
        assertRefused("error", () -> RedisFilter.bloom(server, "bloom", 1000, 0.1));
        assertRefused("kind is bloom", () -> RedisFilter.cuckoo(server, "bloom", 1000, 1e-6));
        assertRefused("kind is window", () -> RedisFilter.bloom(server, "window", 1000, 1e-6, Option.ttl(HOUR)));
        assertRefused(
                "form is lines",
                () -> RedisFilter.bloom(server, "bloom", 1000, 1e-6, Option.ttl(HOUR), Option.form("keys")));
        assertRefused("error rate", () -> RedisFilter.bloom(server, "new", 1000, 2));
        redis.run("SET", "text", "a");
        assertRefused("WRONGTYPE", () -> RedisFilter.open(server, "text"));
    }

    @Test
    void aFullFilterRefuses() {
        redis.run("IBF.RESERVE", "pair", 1e-6, 2, "NONSCALING");
        RedisFilter<String> pair = RedisFilter.open(server, "pair");
        assertRefused("full", () -> pair.putEach(List.of("a", "b", "c")));
        assertEquals(List.of(true, true, false), pair.mightContainEach(List.of("a", "b", "c")));
    }

    @Test
    void aLoadedListIsAskedAndShardsAreRefused() throws Exception {
        Path list = Files.writeString(Programs.newFolder().resolve("list"), "ads.example\n");
        redis.tool("load", "blocked", list, "--as", "domains", "--subdomains");
        RedisFilter<String> blocked = RedisFilter.open(server, "blocked");
        assertEquals(List.of(true, false), blocked.mightContainEach(List.of("https://CDN.ads.example/x", "b.example")));
        assertRefused("not a domain name", () -> blocked.mightContain("a..example"));

        redis.tool("load", "blocked", list, "--as", "domains", "--shards", 2);
        assertRefused("has shards", () -> blocked.mightContain("ads.example"));
        assertRefused("has shards", () -> RedisFilter.open(server, "blocked"));
        assertRefused("has shards", () -> RedisFilter.bloom(server, "blocked", 1000, 0.01));
    }
}
