package ironbloom;

/** The reply to a write was lost, so it may or may not have run. It was not sent again: a second {@code put} would call a new item old, and a second {@code remove} could make another item read as absent. */
public final class InDoubtException extends UnreachableException {
    private static final long serialVersionUID = 1;

    InDoubtException(String message, Throwable cause) {
        super(message, cause);
    }
}
