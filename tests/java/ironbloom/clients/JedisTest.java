package ironbloom.clients;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import ironbloom.harness.Client;
import ironbloom.harness.Client.Topology;
import ironbloom.harness.Redis;
import java.io.IOException;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.CsvSource;
import redis.clients.jedis.UnifiedJedis;
import redis.clients.jedis.bloom.BFInsertParams;
import redis.clients.jedis.bloom.BFReserveParams;
import redis.clients.jedis.bloom.CFInsertParams;
import redis.clients.jedis.bloom.CFReserveParams;
import redis.clients.jedis.exceptions.JedisDataException;

/** Jedis's own BF and CF methods, with no code of ours. */
@ParameterizedClass
@CsvSource({"2, native", "3, native", "2, redisbloom", "3, redisbloom"})
class JedisTest {
    static final String[] MANY =
            IntStream.range(0, 3000).mapToObj(n -> "item-" + n).toArray(String[]::new);

    @AutoClose
    final Redis redis = Redis.start();

    @AutoClose
    final UnifiedJedis jedis;

    JedisTest(int protocol, String format) throws IOException {
        redis.run("CONFIG", "SET", "bf.bf-format", format);
        jedis = Client.jedis(Topology.STANDALONE, redis.port, protocol);
    }

    @Test
    void bloom() {
        assertEquals("OK", jedis.bfReserve("b", 1e-6, 1000, new BFReserveParams().expansion(4)));
        assertThrows(JedisDataException.class, () -> jedis.bfReserve("b", 0.01, 10));
        assertTrue(jedis.bfAdd("b", "a"));
        assertFalse(jedis.bfAdd("b", "a"));
        assertEquals(List.of(false, true), jedis.bfMAdd("b", "a", "é"));
        assertEquals(List.of(true, false), jedis.bfInsert("b", "c", "c"));
        assertTrue(jedis.bfExists("b", "é"));
        assertEquals(List.of(true, false), jedis.bfMExists("b", "a", "z"));
        assertFalse(jedis.bfExists("missing", "a"));
        assertEquals(3, jedis.bfCard("b"));
        Map<String, Object> info = jedis.bfInfo("b");
        assertEquals(List.of(1000L, 3L, 4L), fields(info, "Capacity", "Number of items inserted", "Expansion rate"));

        var sized = new BFInsertParams().capacity(500).error(1e-4).expansion(3);
        assertEquals(List.of(true), jedis.bfInsert("new", sized, "a"));
        assertEquals(List.of(500L, 3L), fields(jedis.bfInfo("new"), "Capacity", "Expansion rate"));
        assertThrows(JedisDataException.class, () -> jedis.bfInsert("missing", new BFInsertParams().noCreate(), "a"));
    }

    @Test
    void cuckoo() {
        var tuning = new CFReserveParams().bucketSize(4).maxIterations(50).expansion(2);
        assertEquals("OK", jedis.cfReserve("c", 1000, tuning));
        assertTrue(jedis.cfAdd("c", "a"));
        assertFalse(jedis.cfAddNx("c", "a"));
        assertEquals(List.of(true, true), jedis.cfInsert("c", "a", "b"));
        assertEquals(List.of(false, true), jedis.cfInsertNx("c", "a", "c"));
        assertEquals(2, jedis.cfCount("c", "a"));
        assertTrue(jedis.cfDel("c", "b"));
        assertFalse(jedis.cfExists("c", "b"));
        assertEquals(List.of(true, false), jedis.cfMExists("c", "a", "z"));
        assertEquals(
                List.of(3L, 1L, 50L),
                fields(jedis.cfInfo("c"), "Number of items inserted", "Number of items deleted", "Max iterations"));

        assertEquals(List.of(true), jedis.cfInsertNx("new", new CFInsertParams().capacity(500), "a"));
        assertThrows(JedisDataException.class, () -> jedis.cfInsert("missing", new CFInsertParams().noCreate(), "a"));
    }

    @Test
    void fullFilters() {
        jedis.bfReserve("b", 1e-6, 2, new BFReserveParams().nonScaling());
        assertEquals(Arrays.asList(true, true, null), jedis.bfMAdd("b", "a", "b", "c"));
        var full = assertThrows(JedisDataException.class, () -> jedis.bfAdd("b", "c"));
        assertEquals("ERR non scaling filter is full", full.getMessage());
        assertEquals(2L, jedis.bfInfo("b").get("Capacity"));

        jedis.cfReserve("c", 100, new CFReserveParams().expansion(0));
        List<Boolean> added = jedis.cfInsert("c", MANY);
        List<Boolean> present = jedis.cfMExists("c", MANY);
        assertTrue(added.contains(true) && added.contains(false));
        assertTrue(IntStream.range(0, MANY.length).allMatch(n -> !added.get(n) || present.get(n)));
        assertThrows(JedisDataException.class, () -> Arrays.stream(MANY).forEach(item -> jedis.cfAdd("c", item)));
    }

    @Test
    void dumps() {
        jedis.bfMAdd("b", MANY);
        for (var chunk = jedis.bfScanDump("b", 0); chunk.getKey() != 0; chunk = jedis.bfScanDump("b", chunk.getKey())) {
            assertEquals("OK", jedis.bfLoadChunk("b2", chunk.getKey(), chunk.getValue()));
        }
        assertFalse(jedis.bfMExists("b2", MANY).contains(false));

        jedis.cfInsert("c", MANY);
        for (var chunk = jedis.cfScanDump("c", 0); chunk.getKey() != 0; chunk = jedis.cfScanDump("c", chunk.getKey())) {
            assertEquals("OK", jedis.cfLoadChunk("c2", chunk.getKey(), chunk.getValue()));
        }
        assertFalse(jedis.cfMExists("c2", MANY).contains(false));
    }

    private static List<Object> fields(Map<String, Object> info, String... names) {
        return Arrays.stream(names).map(info::get).toList();
    }
}
