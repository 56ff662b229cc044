package ironbloom;

import static ironbloom.RedisFilterTest.assertRefused;
import static java.nio.charset.StandardCharsets.UTF_16BE;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.google.common.hash.BloomFilter;
import com.google.common.hash.Funnel;
import com.google.common.hash.Funnels;
import ironbloom.harness.Client;
import ironbloom.harness.Client.Topology;
import ironbloom.harness.Programs;
import ironbloom.harness.Redis;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Set;
import java.util.function.IntFunction;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.redisson.api.RBloomFilter;
import org.redisson.api.RedissonClient;
import org.redisson.client.codec.Codec;
import org.redisson.client.codec.LongCodec;
import org.redisson.client.codec.StringCodec;

/** Filters that the real Guava and Redisson made give the very same answers after an import. */
class ImportTest {
    record Order(long id, String customer) {}

    static final Funnel<Order> EVERY_METHOD = (order, sink) -> sink.putLong(order.id)
            .putInt((int) -order.id)
            .putShort((short) order.id)
            .putByte((byte) order.id)
            .putChar('é')
            .putBoolean(order.id % 2 == 0)
            .putFloat(order.id / 3f)
            .putDouble(order.id / 7.0)
            .putUnencodedChars(order.customer)
            .putString(order.customer, UTF_16BE)
            .putBytes(new byte[] {1, 2, 3})
            .putBytes(new byte[] {4, 5, 6}, 1, 1)
            .putBytes(ByteBuffer.wrap(new byte[] {7, 8, 9}, 1, 2));

    @AutoClose
    final Redis redis = Redis.start();

    @AutoClose("shutdown")
    final RedissonClient redisson = Client.redisson(Topology.STANDALONE, redis.port, 2);

    final Server server = Server.of(redisson);

    ImportTest() throws IOException {}

    @Test
    void fromGuava() throws Exception {
        assertSameAsGuava("longs", Funnels.longFunnel(), n -> (long) n);
        assertSameAsGuava("integers", Funnels.integerFunnel(), n -> n);
        assertSameAsGuava("strings", Funnels.stringFunnel(UTF_8), n -> "é" + n);
        assertSameAsGuava("orders", EVERY_METHOD, n -> new Order(n, "😀" + n));

        assertNeeds("Funnel", "longs");
        assertRefused("Funnel", () -> FromRedisson.open(server, "longs", LongCodec.INSTANCE));
        RedisFilter.bloom(server, "native", 1000, 0.01);
        assertRefused("kind is bloom", () -> FromGuava.open(server, "native", Funnels.longFunnel()));
    }

    @Test
    void fromRedisson() throws Exception {
        Codec byDefault = redisson.getBloomFilter("any").getCodec();
        assertSameAsRedisson("strings", byDefault, n -> "é" + n);
        assertSameAsRedisson("longs", byDefault, n -> (long) n);
        assertSameAsRedisson("{app}:orders", byDefault, n -> new Order(n, "ann"));
        assertSameAsRedisson("text", StringCodec.INSTANCE, n -> "é" + n);

        assertEquals(1L, redis.run("BF.EXISTS", "text:new", "é7"));
        assertNeeds("Codec", "strings:new");
    }

    private void assertNeeds(String what, String name) {
        assertRefused(what, () -> RedisFilter.open(server, name));
        assertRefused(what, () -> RedisFilter.bloom(server, name, 1000, 0.05));
        assertRefused(what, () -> RedisFilter.bloom(server, name, 1000, 0.05, Option.ttl(Duration.ofHours(1))));
    }

    private <T> void assertSameAsGuava(String name, Funnel<? super T> funnel, IntFunction<T> nth) throws Exception {
        List<T> items = IntStream.range(0, 3000).mapToObj(nth).toList();
        BloomFilter<T> original = BloomFilter.create(funnel, 1000, 0.05);
        items.subList(0, 1000).forEach(original::put);
        Path file = Programs.newFolder().resolve("filter");
        try (var output = Files.newOutputStream(file)) {
            original.writeTo(output);
        }
        redis.tool("copy", "file:" + file, name, "--from", "guava");

        RedisFilter<T> imported = FromGuava.open(server, name, funnel);
        assertEquals(items.stream().map(original::mightContain).toList(), imported.mightContainEach(items));
        assertEquals(items.stream().map(original::put).toList(), imported.putEach(items));
    }

    private <T> void assertSameAsRedisson(String name, Codec codec, IntFunction<T> nth) throws Exception {
        List<T> items = IntStream.range(0, 3000).mapToObj(nth).toList();
        RBloomFilter<T> original = redisson.getBloomFilter(name, codec);
        original.tryInit(1000, 0.05);
        original.add(items.subList(0, 1000));
        redis.tool("copy", name, name + ":new", "--from", "redisson");

        RedisFilter<T> imported = FromRedisson.open(server, name + ":new", codec);
        Set<T> present = original.exists(items);
        assertTrue(present.size() > 1000 && present.size() < 1300);
        assertEquals(items.stream().map(present::contains).toList(), imported.mightContainEach(items));
        T absent = items.stream()
                .filter(item -> !present.contains(item))
                .findFirst()
                .orElseThrow();
        assertTrue(imported.put(absent));
        assertFalse(imported.put(absent));
    }
}
