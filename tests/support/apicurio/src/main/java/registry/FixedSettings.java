package registry;

import io.apicurio.common.apps.config.DynamicConfigPropertyList;
import java.util.List;
import javax.enterprise.inject.Produces;
import javax.inject.Singleton;

/** The server asks which settings may change while it runs. For the tests, none does. */
public class FixedSettings {
    @Produces
    @Singleton
    DynamicConfigPropertyList changeable() {
        return new DynamicConfigPropertyList(List.of());
    }
}
