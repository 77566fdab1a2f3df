import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Properties;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.Topology;
import org.apache.kafka.streams.processor.StreamPartitioner;
import org.apache.kafka.streams.state.Stores;

/**
 * Kafka Streams as a standard scaler, exactly once. One JVM runs job after job, so it stays warm.
 *
 * <p>Each line of input names a job's properties file. The job runs until the next line, and
 * "stopped" is printed once it has. Properties that start with "job." are ours, not Kafka's.
 */
public final class Peer {
    public static void main(String[] arguments) throws Exception {
        var commands = new BufferedReader(new InputStreamReader(System.in));
        for (String path = commands.readLine(); path != null; path = commands.readLine()) {
            var job = new Properties();
            try (var file = Files.newBufferedReader(Path.of(path))) {
                job.load(file);
            }
            try (var streams = new KafkaStreams(topology(job), job)) {
                streams.start();
                commands.readLine();
            }
            System.out.println("stopped");
        }
    }

    private static Topology topology(Properties job) {
        var bytes = Serdes.ByteArray();
        // Like ours, a record stays in its partition, so that its order is kept.
        StreamPartitioner<byte[], byte[]> same = (topic, key, value, count) -> Scaler.currentPartition;
        var topology = new Topology()
            .addSource("in", bytes.deserializer(), bytes.deserializer(), job.getProperty("job.source"))
            .addProcessor("scale", () -> new Scaler(job), "in")
            .addSink("out", job.getProperty("job.sink"), bytes.serializer(), bytes.serializer(), same, "scale");
        if (Scaler.learns(job)) {
            // The cache writes the state to its changelog once a commit, and not once a record.
            var store = Stores.inMemoryKeyValueStore(Scaler.STORE);
            var builder = Stores.keyValueStoreBuilder(store, Serdes.String(), bytes);
            topology.addStateStore(builder.withCachingEnabled(), "scale");
        }
        return topology;
    }
}
