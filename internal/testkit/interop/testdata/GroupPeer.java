import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.time.Duration;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.LinkedBlockingQueue;
import org.apache.kafka.clients.consumer.ConsumerRebalanceListener;
import org.apache.kafka.clients.consumer.CooperativeStickyAssignor;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;

/** A Java member of a group, which joins or leaves at each line of input. Arguments: brokers, group, topic, protocol. */
public class GroupPeer {
    public static void main(String[] args) throws Exception {
        var orders = new LinkedBlockingQueue<String>();
        new Thread(() -> {
            new BufferedReader(new InputStreamReader(System.in)).lines().forEach(orders::add);
            Runtime.getRuntime().halt(0);
        }).start();
        var config = new HashMap<String, Object>(Map.of(
            "bootstrap.servers", args[0], "group.id", args[1], "group.protocol", args[3],
            "fetch.max.wait.ms", 50, "enable.auto.commit", false, "auto.offset.reset", "earliest"));
        if (args[3].equals("classic")) {
            config.put("partition.assignment.strategy", CooperativeStickyAssignor.class.getName());
            config.put("heartbeat.interval.ms", 100);
        }
        while (true) {
            orders.take();
            try (var consumer = new KafkaConsumer<>(config, new ByteArrayDeserializer(), new ByteArrayDeserializer())) {
                consumer.subscribe(List.of(args[2]), new ConsumerRebalanceListener() {
                    public void onPartitionsAssigned(Collection<TopicPartition> partitions) {
                        System.out.println("assigned " + partitions.size());
                    }

                    public void onPartitionsRevoked(Collection<TopicPartition> partitions) {
                        consumer.commitSync();
                        System.out.println("revoked " + partitions.size());
                    }
                });
                while (orders.poll() == null) {
                    for (var record : consumer.poll(Duration.ofMillis(20))) {
                        System.out.println("record " + record.partition() + " " + record.offset());
                    }
                }
            }
        }
    }
}
