import java.io.*;
import java.math.BigDecimal;
import java.util.*;
import com.fasterxml.jackson.databind.ObjectMapper;
import org.apache.kafka.connect.data.*;
import org.apache.kafka.connect.json.JsonConverter;

/** Prints what a sink connector would get from each line of its input, as plain JSON. */
public class Connect {
    public static void main(String[] arguments) throws IOException {
        var converter = new JsonConverter();
        converter.configure(Map.of("schemas.enable", "true"), false);
        var input = new BufferedReader(new InputStreamReader(System.in, "UTF-8"));
        for (String line; (line = input.readLine()) != null; ) {
            var record = converter.toConnectData("scaled", line.getBytes("UTF-8"));
            ConnectSchema.validateValue(record.schema(), record.value());
            System.out.println(new ObjectMapper().writeValueAsString(plain(record.value())));
        }
    }

    static Object plain(Object value) {
        if (value instanceof Struct struct) {
            var fields = new LinkedHashMap<String, Object>();
            for (var field : struct.schema().fields())
                fields.put(field.name(), plain(struct.get(field)));
            return fields;
        }
        if (value instanceof List<?> list) return list.stream().map(Connect::plain).toList();
        return value instanceof BigDecimal decimal ? decimal.toString() : value;
    }
}
