package ironbloom.harness;

import static ironbloom.harness.Programs.HOST;

import io.lettuce.core.ClientOptions;
import io.lettuce.core.cluster.ClusterClientOptions;
import io.lettuce.core.protocol.ProtocolVersion;
import ironbloom.Server;
import java.time.Duration;
import java.util.List;
import java.util.Set;
import org.redisson.Redisson;
import org.redisson.api.RedissonClient;
import org.redisson.config.Config;
import org.redisson.config.Protocol;
import org.springframework.data.redis.connection.RedisClusterConfiguration;
import org.springframework.data.redis.connection.RedisConfiguration;
import org.springframework.data.redis.connection.RedisSentinelConfiguration;
import org.springframework.data.redis.connection.RedisStandaloneConfiguration;
import org.springframework.data.redis.connection.lettuce.LettuceClientConfiguration;
import org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory;
import redis.clients.jedis.DefaultJedisClientConfig;
import redis.clients.jedis.HostAndPort;
import redis.clients.jedis.JedisClientConfig;
import redis.clients.jedis.RedisClient;
import redis.clients.jedis.RedisClusterClient;
import redis.clients.jedis.RedisProtocol;
import redis.clients.jedis.RedisSentinelClient;
import redis.clients.jedis.UnifiedJedis;

/** The clients that an application may have. Each resends commands as it does by default. */
public enum Client {
    JEDIS_RESP2,
    JEDIS_RESP3,
    REDISSON_RESP2,
    REDISSON_RESP3,
    SPRING_RESP2,
    SPRING_RESP3;

    /** Long enough for a busy machine. */
    private static final int TIMEOUT_MS = 30_000;

    public enum Topology {
        STANDALONE,
        CLUSTER,
        SENTINEL
    }

    public record Connected(Object client, Runnable closing) implements AutoCloseable {
        public Server server() {
            return Server.of(client);
        }

        @Override
        public void close() {
            closing.run();
        }
    }

    /** For the tests that are too slow to run under both protocols. */
    public static List<Client> oneOfEach() {
        return List.of(JEDIS_RESP3, REDISSON_RESP2, SPRING_RESP3);
    }

    public Connected connect(Redis redis) {
        return connect(Topology.STANDALONE, redis.port);
    }

    public Connected connect(Topology topology, int port) {
        int protocol = name().endsWith("3") ? 3 : 2;
        if (name().startsWith("JEDIS")) {
            UnifiedJedis jedis = jedis(topology, port, protocol);
            return new Connected(jedis, jedis::close);
        }
        if (name().startsWith("REDISSON")) {
            RedissonClient redisson = redisson(topology, port, protocol);
            return new Connected(redisson, redisson::shutdown);
        }
        LettuceConnectionFactory factory = spring(topology, port, protocol);
        return new Connected(factory, factory::destroy);
    }

    public static UnifiedJedis jedis(Topology topology, int port, int protocol) {
        var address = new HostAndPort(HOST, port);
        JedisClientConfig config = DefaultJedisClientConfig.builder()
                .protocol(protocol == 3 ? RedisProtocol.RESP3 : RedisProtocol.RESP2)
                .timeoutMillis(TIMEOUT_MS)
                .build();
        return switch (topology) {
            case STANDALONE ->
                RedisClient.builder().hostAndPort(address).clientConfig(config).build();
            case CLUSTER ->
                RedisClusterClient.builder()
                        .nodes(Set.of(address))
                        .clientConfig(config)
                        .maxTotalRetriesDuration(Duration.ofSeconds(5))
                        .build();
            case SENTINEL ->
                RedisSentinelClient.builder()
                        .masterName(Watched.NAME)
                        .sentinels(Set.of(address))
                        .clientConfig(config)
                        .build();
        };
    }

    public static RedissonClient redisson(Topology topology, int port, int protocol) {
        Config config = new Config().setProtocol(protocol == 3 ? Protocol.RESP3 : Protocol.RESP2);
        config.setNettyThreads(2);
        String address = "redis://" + HOST + ":" + port;
        switch (topology) {
            case STANDALONE -> config.useSingleServer().setAddress(address).setConnectionMinimumIdleSize(1);
            case CLUSTER ->
                config.useClusterServers()
                        .addNodeAddress(address)
                        .setScanInterval(200)
                        .setMasterConnectionMinimumIdleSize(1)
                        .setSlaveConnectionMinimumIdleSize(1);
            case SENTINEL ->
                config.useSentinelServers()
                        .setMasterName(Watched.NAME)
                        .addSentinelAddress(address)
                        .setCheckSentinelsList(false)
                        .setMasterConnectionMinimumIdleSize(1)
                        .setSlaveConnectionMinimumIdleSize(1);
        }
        return Redisson.create(config);
    }

    public static LettuceConnectionFactory spring(Topology topology, int port, int protocol) {
        String address = HOST + ":" + port;
        RedisConfiguration servers = switch (topology) {
            case STANDALONE -> new RedisStandaloneConfiguration(HOST, port);
            case CLUSTER -> new RedisClusterConfiguration(List.of(address));
            case SENTINEL -> new RedisSentinelConfiguration(Watched.NAME, Set.of(address));
        };
        var options = (topology == Topology.CLUSTER ? ClusterClientOptions.builder() : ClientOptions.builder())
                .protocolVersion(protocol == 3 ? ProtocolVersion.RESP3 : ProtocolVersion.RESP2)
                .build();
        var factory = new LettuceConnectionFactory(
                servers,
                LettuceClientConfiguration.builder().clientOptions(options).build());
        factory.start();
        return factory;
    }
}
