package ironbloom;

import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Map;

/**
 * The client that your application already has. Threads may share it, and closing the client stays your job.
 *
 * <p>Every command goes to the primary, with the client's own timeouts. A filter's name is its key exactly, with no
 * prefix that the client may be set to add.
 */
public abstract class Server {
    Server() {}

    /**
     * Wraps a client for a single server, a cluster or Sentinel.
     *
     * @param client a Jedis {@code UnifiedJedis} (such as {@code RedisClient}, {@code JedisPooled} or
     *     {@code JedisCluster}), {@code JedisPool} or {@code JedisSentinelPool}; a {@code RedissonClient}; or Spring's
     *     {@code RedisConnectionFactory} over Lettuce
     * @throws IllegalArgumentException if it is none of those
     */
    public static Server of(Object client) {
        // Overloads, or instanceof, would need the classes of all three libraries in every application.
        for (Class<?> type = client.getClass(); type != null; type = type.getSuperclass()) {
            switch (type.getName()) {
                case "redis.clients.jedis.UnifiedJedis":
                    return new JedisServer(client);
                case "redis.clients.jedis.JedisPool", "redis.clients.jedis.JedisSentinelPool":
                    return new JedisServer.Pooled(client);
                case "org.redisson.Redisson":
                    return new RedissonServer(client);
                case "org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory":
                    return new LettuceServer(client);
                default:
            }
        }
        throw new IllegalArgumentException("give a UnifiedJedis, a pool of Jedis, a RedissonClient or a"
                + " LettuceConnectionFactory, not a " + client.getClass().getName());
    }

    /** Returns the values of the reply in order, with null for nil. It is the same under RESP2 and RESP3. */
    abstract List<byte[]> send(Command command);

    /** Flattens a reply that a client has decoded into its values. */
    static List<byte[]> values(Object reply) {
        if (reply instanceof Map.Entry<?, ?> field) {
            return values(Arrays.asList(field.getKey(), field.getValue()));
        }
        if (reply instanceof List<?> list) {
            return list.stream().flatMap(element -> values(element).stream()).toList();
        }
        return Collections.singletonList(
                reply == null || reply instanceof byte[] ? (byte[]) reply : Items.utf8(reply.toString()));
    }
}
