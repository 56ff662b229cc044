package ironbloom.clients;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import ironbloom.harness.Client;
import ironbloom.harness.Client.Topology;
import ironbloom.harness.Redis;
import java.io.IOException;
import java.util.List;
import java.util.Set;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.CsvSource;
import org.redisson.api.CuckooFilterInfo;
import org.redisson.api.RBloomFilterNative;
import org.redisson.api.RCuckooFilter;
import org.redisson.api.RedissonClient;
import org.redisson.api.bloomfilter.BloomFilterInfo;
import org.redisson.api.bloomfilter.BloomFilterInfoOption;
import org.redisson.api.bloomfilter.BloomFilterInitArgs;
import org.redisson.api.bloomfilter.BloomFilterInsertArgs;
import org.redisson.api.cuckoofilter.CuckooFilterAddArgs;
import org.redisson.api.cuckoofilter.CuckooFilterInitArgs;
import org.redisson.client.RedisException;

/** Redisson's own RBloomFilterNative and RCuckooFilter, with no code of ours. */
@ParameterizedClass
@CsvSource({"2, native", "3, native", "2, redisbloom", "3, redisbloom"})
class RedissonTest {
    static final List<String> MANY = List.of(JedisTest.MANY);

    @AutoClose
    final Redis redis = Redis.start();

    @AutoClose("shutdown")
    final RedissonClient redisson;

    final int protocol;
    final RBloomFilterNative<String> bloom;
    final RCuckooFilter<String> cuckoo;

    RedissonTest(int protocol, String format) throws IOException {
        redis.run("CONFIG", "SET", "bf.bf-format", format);
        this.protocol = protocol;
        redisson = Client.redisson(Topology.STANDALONE, redis.port, protocol);
        bloom = redisson.getBloomFilterNative("b");
        cuckoo = redisson.getCuckooFilter("c");
    }

    @Test
    void bloom() {
        assertFalse(bloom.exists("a"));
        assertThrows(
                RedisException.class,
                () -> bloom.insert(BloomFilterInsertArgs.elements(MANY).noCreate(true)));
        bloom.init(BloomFilterInitArgs.create().errorRate(1e-6).capacity(1000).expansionRate(4));
        assertThrows(RedisException.class, () -> bloom.init(0.01, 10));
        assertTrue(bloom.add("a"));
        assertFalse(bloom.add("a"));
        assertEquals(Set.of("é"), bloom.add(List.of("a", "é")));
        assertEquals(
                Set.of("c"),
                bloom.insert(BloomFilterInsertArgs.elements(List.of("a", "c"))
                        .capacity(5)
                        .errorRate(0.1)));
        assertTrue(bloom.exists("é"));
        assertEquals(Set.of("a"), bloom.exists(List.of("a", "z")));
        assertEquals(3, bloom.count());
        BloomFilterInfo info = bloom.getInfo();
        assertEquals(
                List.of(1000L, 1L, 3L, 4L),
                List.of(info.getCapacity(), info.getSubFilterCount(), info.getItemCount(), info.getExpansionRate()));
        if (protocol == 2) {
            assertEquals(1000, bloom.getInfo(BloomFilterInfoOption.CAPACITY));
        } else {
            assertCannotDecode(ClassCastException.class, () -> bloom.getInfo(BloomFilterInfoOption.CAPACITY));
        }
    }

    @Test
    void cuckoo() {
        assertThrows(
                RedisException.class,
                () -> cuckoo.add(CuckooFilterAddArgs.items(MANY).noCreate()));
        cuckoo.init(CuckooFilterInitArgs.capacity(1000)
                .bucketSize(4)
                .maxIterations(50)
                .expansion(2));
        assertTrue(cuckoo.add("a"));
        assertFalse(cuckoo.addIfAbsent("a"));
        assertEquals(Set.of("a", "b"), cuckoo.add(CuckooFilterAddArgs.items(List.of("a", "b"))));
        assertEquals(
                Set.of("c"),
                cuckoo.addIfAbsent(CuckooFilterAddArgs.items(List.of("a", "c")).capacity(5)));
        assertEquals(2, cuckoo.count("a"));
        assertTrue(cuckoo.remove("b"));
        assertFalse(cuckoo.exists("b"));
        assertEquals(Set.of("a"), cuckoo.exists(List.of("a", "z")));
        CuckooFilterInfo info = cuckoo.getInfo();
        assertEquals(
                List.of(3L, 1L, 50L),
                List.of(info.getNumberOfInsertedItems(), info.getNumberOfDeletedItems(), info.getMaxIterations()));
    }

    @Test
    void fullFilters() {
        bloom.init(BloomFilterInitArgs.create().errorRate(1e-6).capacity(2).nonScaling(true));
        var full = assertThrows(RedisException.class, () -> bloom.add(List.of("a", "b", "c")));
        assertTrue(full.getMessage().startsWith("ERR non scaling filter is full"));
        assertEquals(Set.of("a", "b"), bloom.exists(List.of("a", "b", "c")));
        assertCannotDecode(NullPointerException.class, bloom::getInfo);

        cuckoo.init(CuckooFilterInitArgs.capacity(100).expansion(0));
        Set<String> added = cuckoo.add(CuckooFilterAddArgs.items(MANY));
        assertTrue(!added.isEmpty() && added.size() < MANY.size());
        assertEquals(added, cuckoo.exists(added));
        assertThrows(RedisException.class, () -> MANY.forEach(cuckoo::add));
    }

    @Test
    void dumps() {
        bloom.add(MANY);
        RBloomFilterNative<String> copy = redisson.getBloomFilterNative("copy");
        for (var chunk = bloom.scanDump(0); chunk.getIterator() != 0; chunk = bloom.scanDump(chunk.getIterator())) {
            copy.loadChunk(chunk.getIterator(), chunk.getData());
        }
        assertEquals(Set.copyOf(MANY), copy.exists(MANY));
    }

    /** Redisson cannot read two replies that are exactly RedisBloom's: a map of one field, and a nil expansion. */
    private static void assertCannotDecode(Class<? extends Exception> cause, Executable call) {
        Throwable thrown = assertThrows(RedisException.class, call);
        while (thrown.getCause() != null) {
            thrown = thrown.getCause();
        }
        assertInstanceOf(cause, thrown);
    }
}
