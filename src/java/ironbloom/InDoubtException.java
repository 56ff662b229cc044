package ironbloom;

/**
 * The reply to a {@code put} or a {@code remove} was lost, so it may or may not have run. You may put the item again,
 * but must then ignore whether it was new. A second {@code remove} could make another item read as absent.
 */
@SuppressWarnings("serial")
public final class InDoubtException extends UnreachableException {
    InDoubtException(String message, Throwable cause) {
        super(message, cause);
    }
}
