package io.fedstream.client.gateway;

import static org.assertj.core.api.Assertions.assertThat;

import java.net.Proxy;
import java.util.Map;
import okhttp3.HttpUrl;
import okhttp3.OkHttpClient;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class ProxyChoiceTest {
  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          https://fl.example.org      | ''                      | true
          https://fl.example.org      | 'other.org, example.org' | false
          https://fl.example.org      | .EXAMPLE.org            | false
          https://fl.example.org      | *                       | false
          https://fl.example.org      | ample.org               | true
          https://fl.example.org:8443 | fl.example.org:8443     | false
          https://fl.example.org:8443 | fl.example.org:443      | true
          http://127.0.0.1:8080       | ''                      | false
          """)
  void noProxyExemptsAHostAndItsSubdomains(String url, String exempt, boolean isProxied) {
    OkHttpClient.Builder client = new OkHttpClient.Builder();
    ProxyChoice.apply(
        client, HttpUrl.get(url), Map.of("HTTPS_PROXY", "proxy.invalid:3128", "no_proxy", exempt));
    assertThat(client.build().proxy().type())
        .isEqualTo(isProxied ? Proxy.Type.HTTP : Proxy.Type.DIRECT);
  }
}
