import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonGenerator;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.StreamReadFeature;
import com.fasterxml.jackson.core.StreamWriteFeature;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import java.util.Properties;
import java.util.Set;
import org.apache.kafka.streams.processor.api.Processor;
import org.apache.kafka.streams.processor.api.ProcessorContext;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.state.KeyValueStore;

/** Scales one partition's JSON token by token, with Jackson's fast parser and printer of doubles. */
final class Scaler implements Processor<byte[], byte[], byte[], byte[]> {
    static final String STORE = "moments";
    /** Where the record in hand came from. The job has one thread. */
    static Optional<Set<Integer>> currentPartition;
    private static final JsonFactory JSON = JsonFactory.builder()
        .enable(StreamReadFeature.USE_FAST_DOUBLE_PARSER)
        .enable(StreamWriteFeature.USE_FAST_DOUBLE_WRITER)
        .build();

    private final Map<String, Integer> columns = new HashMap<>();
    private final ByteArrayOutputStream output = new ByteArrayOutputStream();
    private final boolean learns;
    /** For each feature. Frozen: its mean and deviation. Learning: its count, mean and squares. */
    private final double[] numbers;
    private ProcessorContext<byte[], byte[]> context;
    private Optional<Set<Integer>> partition;
    private KeyValueStore<String, byte[]> store;

    Scaler(Properties job) {
        for (String name : job.getProperty("job.features").split(",")) {
            columns.put(name.intern(), columns.size());
        }
        learns = learns(job);
        numbers = learns
            ? new double[3 * columns.size()]
            : Arrays.stream(job.getProperty("job.fitted").split(",")).mapToDouble(Double::parseDouble).toArray();
    }

    static boolean learns(Properties job) {
        return !job.containsKey("job.fitted");
    }

    @Override
    public void init(ProcessorContext<byte[], byte[]> context) {
        this.context = context;
        partition = Optional.of(Set.of(context.taskId().partition()));
        if (learns) {
            store = context.getStateStore(STORE);
            byte[] saved = store.get(STORE);
            if (saved != null) {
                ByteBuffer.wrap(saved).asDoubleBuffer().get(numbers);
            }
        }
    }

    @Override
    public void process(Record<byte[], byte[]> record) {
        output.reset();
        try (JsonParser parser = JSON.createParser(record.value());
                JsonGenerator printer = JSON.createGenerator(output)) {
            while (parser.nextToken() != null) {
                Integer column = parser.currentToken().isNumeric() ? columns.get(parser.currentName()) : null;
                if (column == null) {
                    printer.copyCurrentEvent(parser);
                } else if (learns) {
                    printer.writeNumber(learnAndScale(3 * column, parser.getDoubleValue()));
                } else {
                    printer.writeNumber((parser.getDoubleValue() - numbers[2 * column]) / numbers[2 * column + 1]);
                }
            }
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
        if (learns) {
            var state = ByteBuffer.allocate(Double.BYTES * numbers.length);
            state.asDoubleBuffer().put(numbers);
            store.put(STORE, state.array());
        }
        currentPartition = partition;
        context.forward(record.withValue(output.toByteArray()));
    }

    private double learnAndScale(int at, double value) {
        double count = ++numbers[at];
        double before = value - numbers[at + 1];
        double after = value - (numbers[at + 1] += before / count);
        double squares = numbers[at + 2] += before * after;
        return squares > 0 ? after / Math.sqrt(squares / count) : 0;
    }
}
