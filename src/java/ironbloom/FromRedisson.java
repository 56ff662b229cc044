package ironbloom;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
import java.io.IOException;
import org.redisson.client.codec.Codec;

/** Opens a filter that {@code ironbloom copy --from redisson} imported. */
public final class FromRedisson {
    private FromRedisson() {}

    /** Opens the imported filter. {@code codec} must be the original {@code RBloomFilter}'s {@code getCodec()}. */
    public static <T> RedisFilter<T> open(Server server, String name, Codec codec) {
        return RedisFilter.open(server, name, "redisson", item -> {
            try {
                ByteBuf encoded = codec.getValueEncoder().encode(item);
                byte[] bytes = ByteBufUtil.getBytes(encoded);
                encoded.release();
                return bytes;
            } catch (IOException e) {
                throw new IllegalArgumentException("the codec cannot encode this item", e);
            }
        });
    }
}
