package ironbloom.clients;

import static ironbloom.clients.JedisTest.MANY;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.lettuce.core.ClientOptions;
import io.lettuce.core.RedisClient;
import io.lettuce.core.RedisCommandExecutionException;
import io.lettuce.core.api.sync.RedisCommands;
import io.lettuce.core.probabilistic.BfInfoValue;
import io.lettuce.core.probabilistic.CfInfoValue;
import io.lettuce.core.probabilistic.ScanDumpValue;
import io.lettuce.core.probabilistic.arguments.BfInsertArgs;
import io.lettuce.core.probabilistic.arguments.BfReserveArgs;
import io.lettuce.core.probabilistic.arguments.CfInsertArgs;
import io.lettuce.core.probabilistic.arguments.CfReserveArgs;
import io.lettuce.core.protocol.ProtocolVersion;
import ironbloom.harness.Redis;
import java.io.IOException;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.CsvSource;

/** Lettuce's own BF and CF methods, with no code of ours. */
@ParameterizedClass
@CsvSource({"RESP2, native", "RESP3, native", "RESP2, redisbloom", "RESP3, redisbloom"})
class LettuceTest {
    @AutoClose
    final Redis redis = Redis.start();

    @AutoClose
    final RedisClient client = RedisClient.create(redis.url());

    final RedisCommands<String, String> lettuce;

    LettuceTest(ProtocolVersion protocol, String format) throws IOException {
        redis.run("CONFIG", "SET", "bf.bf-format", format);
        client.setOptions(ClientOptions.builder().protocolVersion(protocol).build());
        lettuce = client.connect().sync();
    }

    @Test
    void bloom() {
        assertEquals("OK", lettuce.bfReserve("b", 1e-6, 1000, new BfReserveArgs().expansion(4)));
        assertThrows(RedisCommandExecutionException.class, () -> lettuce.bfReserve("b", 0.01, 10));
        assertTrue(lettuce.bfAdd("b", "a"));
        assertFalse(lettuce.bfAdd("b", "a"));
        assertEquals(List.of(false, true), lettuce.bfMAdd("b", "a", "é"));
        assertEquals(List.of(true, false), lettuce.bfInsert("b", "c", "c"));
        assertTrue(lettuce.bfExists("b", "é"));
        assertEquals(List.of(true, false), lettuce.bfMExists("b", "a", "z"));
        assertFalse(lettuce.bfExists("missing", "a"));
        assertEquals(3, lettuce.bfCard("b"));
        BfInfoValue info = lettuce.bfInfo("b");
        assertEquals(
                List.of(1000L, 1L, 3L, 4L),
                List.of(
                        info.getCapacity(),
                        info.getNumberOfFilters(),
                        info.getNumberOfItemsInserted(),
                        info.getExpansionRate()));

        var sized = new BfInsertArgs().capacity(500).error(1e-4).expansion(3);
        assertEquals(List.of(true), lettuce.bfInsert("new", sized, "a"));
        assertEquals(500, lettuce.bfInfo("new").getCapacity());
        assertThrows(
                RedisCommandExecutionException.class,
                () -> lettuce.bfInsert("missing", new BfInsertArgs().noCreate(), "a"));
    }

    @Test
    void cuckoo() {
        var tuning = new CfReserveArgs().bucketSize(4).maxIterations(50).expansion(2);
        assertEquals("OK", lettuce.cfReserve("c", 1000, tuning));
        assertTrue(lettuce.cfAdd("c", "a"));
        assertFalse(lettuce.cfAddNx("c", "a"));
        assertEquals(List.of(true, true), lettuce.cfInsert("c", "a", "b"));
        assertEquals(List.of(false, true), lettuce.cfInsertNx("c", "a", "c"));
        assertEquals(2, lettuce.cfCount("c", "a"));
        assertTrue(lettuce.cfDel("c", "b"));
        assertFalse(lettuce.cfExists("c", "b"));
        assertEquals(List.of(true, false), lettuce.cfMExists("c", "a", "z"));
        CfInfoValue info = lettuce.cfInfo("c");
        assertEquals(
                List.of(3L, 1L, 50L),
                List.of(info.getNumberOfItemsInserted(), info.getNumberOfItemsDeleted(), info.getMaxIterations()));

        assertEquals(List.of(true), lettuce.cfInsertNx("new", new CfInsertArgs().capacity(500), "a"));
        assertThrows(
                RedisCommandExecutionException.class,
                () -> lettuce.cfInsert("missing", new CfInsertArgs().noCreate(), "a"));
    }

    @Test
    void fullFilters() {
        lettuce.bfReserve("b", 1e-6, 2, new BfReserveArgs().nonScaling());
        assertEquals(Arrays.asList(true, true, null), lettuce.bfMAdd("b", "a", "b", "c"));
        var full = assertThrows(RedisCommandExecutionException.class, () -> lettuce.bfAdd("b", "c"));
        assertEquals("ERR non scaling filter is full", full.getMessage());
        assertNull(lettuce.bfInfo("b").getExpansionRate());

        lettuce.cfReserve("c", 100, new CfReserveArgs().expansion(0));
        List<Boolean> added = lettuce.cfInsert("c", MANY);
        List<Boolean> present = lettuce.cfMExists("c", MANY);
        assertTrue(added.contains(true) && added.stream().anyMatch(answer -> !Boolean.TRUE.equals(answer)));
        assertTrue(IntStream.range(0, MANY.length).allMatch(n -> !Boolean.TRUE.equals(added.get(n)) || present.get(n)));
        assertThrows(
                RedisCommandExecutionException.class,
                () -> Arrays.stream(MANY).forEach(item -> lettuce.cfAdd("c", item)));
    }

    @Test
    void dumps() {
        lettuce.bfMAdd("b", MANY);
        ScanDumpValue chunk = lettuce.bfScanDump("b", 0);
        for (; chunk.getIterator() != 0; chunk = lettuce.bfScanDump("b", chunk.getIterator())) {
            assertEquals("OK", lettuce.bfLoadChunk("b2", chunk.getIterator(), chunk.getData()));
        }
        assertFalse(lettuce.bfMExists("b2", MANY).contains(false));

        lettuce.cfInsert("c", MANY);
        chunk = lettuce.cfScanDump("c", 0);
        for (; chunk.getIterator() != 0; chunk = lettuce.cfScanDump("c", chunk.getIterator())) {
            assertEquals("OK", lettuce.cfLoadChunk("c2", chunk.getIterator(), chunk.getData()));
        }
        assertFalse(lettuce.cfMExists("c2", MANY).contains(false));
    }
}
