package ironbloom;

import com.google.common.hash.Funnel;
import com.google.common.hash.PrimitiveSink;
import java.io.ByteArrayOutputStream;
import java.lang.reflect.Proxy;
import java.nio.ByteBuffer;
import java.nio.charset.Charset;

/** Opens a filter that {@code ironbloom copy --from guava} imported. */
public final class FromGuava {
    private FromGuava() {}

    /** Opens the imported filter. {@code funnel} must be the one that the original {@code BloomFilter} had. */
    public static <T> RedisFilter<T> open(Server server, String name, Funnel<? super T> funnel) {
        return RedisFilter.open(server, name, "guava", item -> {
            var bytes = new ByteArrayOutputStream();
            Class<?>[] types = {PrimitiveSink.class};
            Object sink = Proxy.newProxyInstance(types[0].getClassLoader(), types, (self, method, arguments) -> {
                write(bytes, method.getName(), arguments);
                return self;
            });
            funnel.funnel(item, (PrimitiveSink) sink);
            return bytes.toByteArray();
        });
    }

    /** Writes the bytes that Guava hashes for one call to a {@link PrimitiveSink}. */
    private static void write(ByteArrayOutputStream out, String method, Object[] arguments) {
        Object value = arguments[0];
        switch (method) {
            case "putBoolean" -> out.write((Boolean) value ? 1 : 0);
            case "putByte" -> out.write((Byte) value);
            case "putChar" -> writeLittleEndian(out, (Character) value, 2);
            case "putShort" -> writeLittleEndian(out, (Short) value, 2);
            case "putInt" -> writeLittleEndian(out, (Integer) value, 4);
            case "putLong" -> writeLittleEndian(out, (Long) value, 8);
            case "putFloat" -> writeLittleEndian(out, Float.floatToRawIntBits((Float) value), 4);
            case "putDouble" -> writeLittleEndian(out, Double.doubleToRawLongBits((Double) value), 8);
            case "putUnencodedChars" -> value.toString().chars().forEach(unit -> writeLittleEndian(out, unit, 2));
            case "putString" -> out.writeBytes(value.toString().getBytes((Charset) arguments[1]));
            case "putBytes" -> {
                ByteBuffer buffer = arguments.length == 3
                        ? ByteBuffer.wrap((byte[]) value, (Integer) arguments[1], (Integer) arguments[2])
                        : value instanceof byte[] all ? ByteBuffer.wrap(all) : (ByteBuffer) value;
                while (buffer.hasRemaining()) {
                    out.write(buffer.get());
                }
            }
            default -> throw new UnsupportedOperationException("PrimitiveSink." + method);
        }
    }

    private static void writeLittleEndian(ByteArrayOutputStream out, long value, int width) {
        for (int nth = 0; nth < width; nth++) {
            out.write((int) (value >> (8 * nth)));
        }
    }
}
